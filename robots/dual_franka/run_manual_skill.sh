#!/bin/sh
# RPent's manual entry point, over `rpent tools` and `rpent call`.
usage() {
    cat <<USAGE
Usage: $0 --list-primitives
       $0 --schema NAME
       $0 --primitive NAME [--params JSON] [flags of rpent call]
A primitive runs on the server that \`rpent serve --robot dual_franka --http 0\` started.
USAGE
}

rpent=$(dirname "$0")/../../.venv/bin/rpent
[ -x "$rpent" ] && ! command -v rpent >/dev/null || rpent=rpent

mode='' name='' left=$#
while [ "$left" -gt 0 ]; do
    word=$1
    shift
    left=$((left - 1))
    case $word in
    -h | --help) usage && exit 0 ;;
    --list-primitives) mode=$word ;;
    --schema=* | --primitive=*) mode=${word%%=*} name=${word#*=} ;;
    --schema | --primitive)
        [ "$left" -gt 0 ] || break
        mode=$word name=$1
        shift
        left=$((left - 1))
        ;;
    *) set -- "$@" "$word" ;;
    esac
done

case $mode in
--list-primitives) exec "$rpent" tools --robot dual_franka "$@" ;;
--schema) exec "$rpent" tools --robot dual_franka --schema "$name" "$@" ;;
--primitive) exec "$rpent" call "$name" "$@" ;;
*) usage >&2 && exit 2 ;;
esac
