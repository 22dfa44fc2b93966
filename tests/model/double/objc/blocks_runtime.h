/* GNUstep looks here for what Debian keeps in Block.h. */
#include <Block.h>
