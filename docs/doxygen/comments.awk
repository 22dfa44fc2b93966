# Rewrites a header's comments for Doxygen, line for line, so that the headers need none of its commands.
#
#   The first comment, and any plain one at the margin, describe the header. That of tenon.h is the front page.
#   A /** comment at the margin describes each declaration after it, up to a blank line.
#   Fields and enum values may go without a comment, and `reserved` fields are left out.

BEGIN { front = "/tenon[.]h$" }

function markup(text) {
    gsub(/[\\@<>#%&$"]/, "\\\\&", text)
    while (sub(/`/, "<code>", text)) sub(/`/, "</code>", text)
    gsub(/(tn|TN)_[A-Za-z0-9_]*[A-Za-z0-9]/, "@ref & \"&\"", text)
    if (FILENAME !~ front) sub(/\n/, " @details ", text)
    gsub(/\n/, "<p>", text)
    return text
}

# The words of the comment that starts on this line. What comes before it is left in `code`.
function read_comment(    text, line) {
    code = substr($0, 1, index($0, "/*") - 1)
    text = substr($0, length(code) + 1)
    while (text !~ /\*\/$/ && (getline line) > 0) {
        print ""
        if (line == " *") line = "\n"
        if (line !~ /^ *\*\//) sub(/^ *\* /, "", line)
        text = text " " line
    }
    gsub(/^\/\*[*<]* *| *\*\/$/, "", text)
    return markup(text)
}

# Puts the comment before a field or an enum value, and before each field of `int a, b;`.
function member(code, comment,    words, done) {
    split(code, words, " ")
    while (code !~ /[(=]/ && match(code, /, /)) {
        done = done comment substr(code, 1, RSTART - 1) "; "
        code = words[1] substr(code, RSTART + 1)
    }
    return done comment code
}

FILENAME ~ front {
    if (FNR == 1) print "/** @mainpage notitle\n" read_comment() "\n<table>"
    else if (sub(/^#include <tenon\//, "") && sub(/>$/, "")) print "<tr><td> " $0 " <td> @copybrief " $0
    else print /^#endif/ ? "<tr><td> mpi.h <td> @copybrief mpi.h\n</table> */" : ""
    next
}

FNR == 1 { print "/** @file\n@brief " read_comment() " */"; next }
/^\/\*\*/ { shared = "/** @brief " read_comment() " */ "; print ""; next }
/^\/\*/ { print "/** @file\n" read_comment() " */"; next }
/^ +\/\*\*/ { own = read_comment(); print ""; next }
/^ +uint[0-9]+_t reserved/ { print ""; next }
/^$/ { shared = "" }

{
    code = $0
    if (/\/\*\*</) own = read_comment()
    if (code ~ /^(TN_API|typedef|struct|#define) /) code = shared code (own == "" ? "" : "/**< @brief " own " */")
    else if (in_braces && code ~ /^    [a-zA-Z]/) code = member(code, "/** @brief " (own == "" ? "&zwj;" : own) " */ ")
    print code
    own = ""
    in_braces = code ~ /\{$/ || (in_braces && code !~ /^}/)
}
