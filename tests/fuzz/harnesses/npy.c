/* The input is a .npy file. */
#include "fuzz/fuzz.h"

void fuzz(tn_scope *capped, bytes input) {
    check_file(capped, input, (tn_load_options){.format = TN_FILE_NPY});
}

static void add_header(char version, const char *header) {
    enum { ROOM = 256, DATA = 48 };
    char *file = test_memory(ROOM, 1);
    int start = version == 1 ? 10 : 12;
    snprintf(file, ROOM, "\x93NUMPY%c", version);
    int length = snprintf(file + start, ROOM - start - DATA, "%s", header);
    file[8] = (char)length;
    for (int i = 0; i < DATA; i++)
        file[start + length + i] = (char)random_bits();
    add_seed((bytes){file, start + length + DATA});
}

void make_seeds(void) {
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_C128; dtype++)
        if (dtype != TN_BF16) add_saved_seed("a.npy", TN_LIST(s, {NULL, small_tensor(dtype)}), NULL);
    add_header(1, "{'descr':'>i2','fortran_order':True,'shape':(2L,3L,4L)}");
    add_header(2, "{\"shape\": (), \"descr\": \"=f8\", \"fortran_order\": False}\n");
    add_header(3, "{'descr':'<f4','fortran_order':True,'shape':(0,4294967296,2147483647,)}");
    add_header(1, "{'descr':'|u1','fortran_order':True,'shape':(9223372036854775807,1,0)}");
    add_header(1, "{'descr':[('a','<i4')],'fortran_order':False,'shape':(1,)}");
    add_header(1, "{'descr':'<c8','fortran_order':False,'shape':(1,)}");
}
