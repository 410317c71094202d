#!/bin/sh
# pyrealsense2 needs the system's libusb. Without it, the tests of cameras and arms skip.
[ "$(uname)" = Linux ] || exit 0
PATH="$PATH:/sbin:/usr/sbin" ldconfig -p | grep -q 'libusb-1\.0\.so' && exit 0

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && apt-get install -y -qq libusb-1.0-0
else
    echo "The RealSense driver needs libusb 1.0: on Debian or Ubuntu, the package libusb-1.0-0." >&2
fi
