# What the scripts in this folder share. Each works in an empty folder outside the checkout.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Makes the folder consumer: a user's project, with its own copy of the main example and the digits.
make_consumer() {
    cp -R "$here/consumer" consumer
    cp -R "$here"/../../examples/{label_propagation.c,label_propagation.py,neighbours.h,program.h,data} consumer
}

# usage: labels_the_digits COMMAND...
labels_the_digits() {
    local output
    output=$("$@" consumer/data/digits/{images,labels}.npy)
    [[ $output == "1603/1747 "* ]] || fail "$* printed: $output"
}

# Makes the repository tenon.git from the source as it is now, committed or not, and prints its URL.
publish_source() {
    local git=(git --git-dir="$work/tenon.git" --work-tree="$here/../..")
    git init --quiet --bare --initial-branch=main tenon.git
    "${git[@]}" add --all
    "${git[@]}" -c user.name=test -c user.email= commit --quiet --no-gpg-sign --no-verify --message Tenon
    echo "file://$work/tenon.git"
}
