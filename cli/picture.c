/* Drawing, and PNG through libpng. */
#include "picture.h"

#include <string.h>

enum { DOT = 2, GLYPH_COLUMNS = 5, GLYPH_ROWS = 7 };

/* Each row's dots are its low bits, with the leftmost highest. */
static const uint8_t glyphs[128][GLYPH_ROWS] = {
    ['0'] = {14, 17, 17, 17, 17, 17, 14}, ['1'] = {4, 12, 20, 4, 4, 4, 31},
    ['2'] = {14, 17, 1, 6, 8, 16, 31},    ['3'] = {30, 1, 1, 14, 1, 1, 30},
    ['4'] = {17, 17, 17, 31, 1, 1, 1},    ['5'] = {31, 16, 16, 30, 1, 1, 30},
    ['6'] = {14, 16, 16, 30, 17, 17, 14}, ['7'] = {31, 1, 2, 2, 4, 4, 4},
    ['8'] = {14, 17, 17, 14, 17, 17, 14}, ['9'] = {14, 17, 17, 15, 1, 1, 14},
    ['.'] = {0, 0, 0, 0, 0, 0, 4},        ['-'] = {0, 0, 0, 14, 0, 0, 0},
    ['+'] = {0, 4, 4, 31, 4, 4, 0},       ['e'] = {0, 0, 14, 17, 31, 16, 15},
    ['n'] = {0, 0, 30, 17, 17, 17, 17},   ['a'] = {0, 0, 14, 1, 15, 17, 15},
    ['i'] = {4, 0, 12, 4, 4, 4, 14},      ['f'] = {7, 8, 30, 8, 8, 8, 8},
};

picture picture_new(tn_scope *s, int64_t width, int64_t height) {
    tn_tensor *white = tn_full(s, TN_U8, TN_SHAPE(height, width, sizeof(colour)), tn_int(s, UINT8_MAX));
    return (picture){width, height, tn_data_mut(s, white, TN_U8)};
}

void picture_fill(picture *p, int64_t x, int64_t y, int64_t width, int64_t height, colour c) {
    for (int64_t row = y < 0 ? 0 : y; p->pixels && row < y + height && row < p->height; row++)
        for (int64_t column = x < 0 ? 0 : x; column < x + width && column < p->width; column++)
            p->pixels[row * p->width + column] = c;
}

void picture_write(picture *p, int64_t x, int64_t y, const char *text, colour c) {
    for (; *text; text++, x += LETTER_WIDTH)
        for (int row = 0; row < GLYPH_ROWS; row++)
            for (int column = 0; column < GLYPH_COLUMNS; column++)
                if (glyphs[*text & 127][row] >> (GLYPH_COLUMNS - 1 - column) & 1)
                    picture_fill(p, x + DOT * column, y + DOT * row, DOT, DOT, c);
}

#ifdef TENON_HAVE_LIBPNG
#include <png.h>

void picture_save(tn_scope *s, const picture *p, const char *path) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (uint32_t)p->width,
                       .height = (uint32_t)p->height,
                       .format = PNG_FORMAT_RGB};
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *png = items_of(s, bytes, 1);
    if (png && !png_image_write_to_memory(&image, png, &bytes, 0, p->pixels, 0, NULL))
        tn_fail(s, TN_ERR_MEMORY, "libpng cannot encode the picture: %s", image.message);
    signals_defer(s);
    tn_save_bytes(s, path, png, bytes);
}
#else
void picture_save(tn_scope *s, const picture *p, const char *path) {
    (void)p;
    tn_fail(
        s, TN_ERR_UNSUPPORTED,
        "%s: this build has no PNG; install libpng-dev (Debian) or libpng (Homebrew) and build Tenon again",
        path);
}
#endif
