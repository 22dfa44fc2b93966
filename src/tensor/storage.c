/* Making storage. */
#include "tensor/storage.h"

#include "base/arithmetic.h"
#include "base/memory.h"

storage *storage_new(tn_scope *s, size_t bytes) {
    size_t header = (size_t)round_up(sizeof(storage), MEMORY_ALIGNMENT);
    storage *made = handle_new(s, header, bytes, NULL);
    if (made) made->data = (char *)made + header;
    return made;
}

static void give_back(void *object) {
    storage *adopted = object;
    adopted->release(adopted->context);
}

storage *storage_adopt(tn_scope *s, void *data, tn_device device, void (*release)(void *), void *context) {
    storage *adopted = handle_new(s, sizeof *adopted, 0, release ? give_back : NULL);
    if (!adopted) {
        if (release) release(context);
        return NULL;
    }
    adopted->data = data;
    adopted->device = device;
    adopted->origin = release ? STORAGE_FOREIGN : STORAGE_BORROWED;
    adopted->release = release;
    adopted->context = context;
    return adopted;
}
