#!/bin/sh
# The dashboard's tests drive Chromium. Without it, they skip.
for name in chromium chromium-browser google-chrome; do
    command -v "$name" >/dev/null && exit 0
done

# Ubuntu's package of that name is a snap, which a container cannot run.
install="apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium"
if [ -e /etc/debian_version ] && ! grep -qi ubuntu /etc/os-release; then
    if [ "$(id -u)" = 0 ]; then
        sh -c "$install" && exit 0
    elif sudo -n true 2>/dev/null; then
        sudo sh -c "$install" && exit 0
    fi
fi
echo "The dashboard's browser tests will skip: they need chromium on the PATH." >&2
