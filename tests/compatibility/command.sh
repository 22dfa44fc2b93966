#!/usr/bin/env bash
# usage: command.sh TENON
# Each subcommand still takes every option in command.txt, but for the breaks that the changelog lists.
source "$(dirname "$0")/../project/common.sh"
tenon=$1
root=$here/../..
record=$root/tests/compatibility/command.txt

# usage: check RECORD   (where the changelog is)
# A line is a subcommand and its options, which are all read before --help is acted on.
check() {
    "$root/scripts/listed-breaks" >"$work/listed"
    local line command options word skipping kept
    while read -r command line; do
        kept=()
        read -ra options <<<"$line"
        for word in "${options[@]}"; do
            if [[ $word == -* ]]; then
                skipping=$(grep -cxF -e "tenon $command $word" -e "tenon $command ${word%%=*}" "$work/listed" || true)
            fi
            [ "$skipping" != 0 ] || kept+=("$word")
        done
        if grep -qxF "tenon $command" "$work/listed" && ! "$tenon" "$command" --help &>/dev/null; then continue; fi
        [[ $("$tenon" "$command" "${kept[@]}" --help) == *Examples:* ]] || return 1
    done <"$1"
}

[ "$(wc -l <"$record")" -ge 7 ] || fail "the record is cut short"
(cd "$root" && check "$record") || fail "this breaks scripts; see docs/compatibility.md"

# The check itself tells a listed break from another.
while IFS='|' read -r expected line listed; do
    echo "$line" >trial
    printf '%s\n' "## Next" "### Breaks" "- \`$listed\`: gone." >CHANGELOG.md
    if check trial 2>/dev/null; then got=allowed; else got=refused; fi
    [ $got = "$expected" ] || fail "'$line' is $got when the changelog lists '$listed'"
done <<'ROWS'
allowed|info --gone 1 --json|tenon info --gone
refused|info --gone 1 --lost|tenon info --gone
refused|info --gone 1|tenon show --gone
refused|info --gone 1|tenon info
allowed|info --dtype=f7|tenon info --dtype=f7
refused|info --dtype=f9|tenon info --dtype=f7
allowed|gone --json|tenon gone
refused|gone --json|tenon info
ROWS
