#!/bin/sh
# MuJoCo needs EGL or OSMesa to render with no screen. Install Mesa if neither is present.
[ "$(uname)" = Linux ] || exit 0

libraries=$(PATH="$PATH:/sbin:/usr/sbin" ldconfig -p)
has() { echo "$libraries" | grep -q -E "$1"; }
if has 'libOSMesa\.so' || { has 'libEGL\.so\.1' && has 'libEGL_(mesa|nvidia)' && has 'libGL\.so\.1'; }; then
    exit 0
fi

if command -v apt-get >/dev/null; then
    install="apt-get update -qq && apt-get install -y -qq libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libglib2.0-0"
elif command -v dnf >/dev/null; then
    install="dnf install -y mesa-libEGL mesa-libGL mesa-dri-drivers"
else
    echo "Rendering needs Mesa's EGL or OSMesa. Install one with your package manager." >&2
    exit 1
fi

if [ "$(id -u)" = 0 ]; then
    sh -c "$install"
elif sudo -n true 2>/dev/null; then
    sudo sh -c "$install"
else
    echo "Rendering needs Mesa. Run this, then make again: sudo sh -c '$install'" >&2
    exit 1
fi
