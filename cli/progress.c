/* The clock and the progress bar. */
#include "command.h"

#include "os/thread.h"

#include <string.h>

enum { BAR_WIDTH = 40 };
static const double SECONDS_BEFORE_BAR = 0.5, SECONDS_BETWEEN_BARS = 0.1;

double clock_seconds(void) {
    return 1e-9 * (double)os_nanoseconds();
}

static bool bar_is_shown;

static void draw_bar(void *context, int64_t done, int64_t total) {
    (void)context;
    watch_poll();
    static double due;
    double now = clock_seconds(), share = (double)done / (double)total;
    if (due == 0) due = now + SECONDS_BEFORE_BAR;
    if (now < due || !os_is_terminal(stderr)) return;
    due = now + SECONDS_BETWEEN_BARS;
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '#', (size_t)(share * BAR_WIDTH));
    fprintf(stderr, "\r[%-*s] %3.0f%%", BAR_WIDTH, bar, 100 * share);
    bar_is_shown = true;
}

const tn_progress progress_bar = {draw_bar, NULL};

void progress_erase(void) {
    if (bar_is_shown) fputs("\r\033[K", stderr);
    bar_is_shown = false;
}
