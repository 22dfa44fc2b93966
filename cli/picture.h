/* A picture in memory: rectangles, numbers, and saving as PNG. */
#ifndef TENON_CLI_PICTURE_H
#define TENON_CLI_PICTURE_H

#include "command.h"

typedef struct {
    uint8_t red, green, blue;
} colour;

typedef struct {
    int64_t width, height;
    colour *pixels; /* the scope's; NULL on failure, when drawing does nothing */
} picture;

enum { LETTER_WIDTH = 12, LETTER_HEIGHT = 14 };

/* A white one. */
picture picture_new(tn_scope *s, int64_t width, int64_t height);

void picture_fill(picture *p, int64_t x, int64_t y, int64_t width, int64_t height, colour c);

/* From its top left corner. The font has only what printf needs for a number. */
void picture_write(picture *p, int64_t x, int64_t y, const char *text, colour c);

void picture_save(tn_scope *s, const picture *p, const char *path);

#endif
