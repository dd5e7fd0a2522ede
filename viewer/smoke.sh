#!/usr/bin/env bash
# Starts the real viewer and the demo under Xvfb, and fails unless their windows draw and answer.
#
#   viewer/smoke.sh [FOLDER]
#
# FOLDER holds the built framewise-viewer and framewise-demo; the default is target/debug. It needs
# the Debian packages xvfb, xauth, xdotool, imagemagick, libgl1, libegl1, libgl1-mesa-dri,
# libglx-mesa0, libxkbcommon-x11-0, libxcursor1, libxi6 and libxrandr2.
set -euo pipefail

built=$(realpath "${1:-$(dirname "$0")/../target/debug}")

if [[ -z ${FRAMEWISE_SMOKE_INSIDE:-} ]]; then
    FRAMEWISE_SMOKE_INSIDE=1 exec xvfb-run --auto-servernum --server-args='-screen 0 1440x900x24' \
        bash "$0" "$built"
fi

scratch=$(mktemp -d)
pid=
trap '[[ -z $pid ]] || kill "$pid" 2>/dev/null || true; rm -rf "$scratch"' EXIT
cd "$scratch"
# A home of its own, so that no remembered layout or theme is read or written.
export XDG_DATA_HOME=$scratch
unset WAYLAND_DISPLAY WAYLAND_SOCKET

# Retries a check until it passes, the program exits, or the time is up.
await() {
    local what=$1 deadline=$((SECONDS + 120))
    shift
    until "$@"; do
        kill -0 "$pid" 2>/dev/null || { echo "smoke: the program exited before $what" >&2; exit 1; }
        ((SECONDS < deadline)) || { echo "smoke: timed out waiting until $what" >&2; exit 1; }
        sleep 0.5
    done
    echo "smoke: $what"
}

start() {
    if [[ -n $pid ]]; then
        kill "$pid"
        wait "$pid" || true
    fi
    "$built/$1" "${@:2}" >/dev/null &
    pid=$!
}

has_window() {
    window=$(xdotool search --all --onlyvisible --pid "$pid" --name "$1" | head -n 1) && [[ -n $window ]]
}

# How many pixels of the window have exactly this colour.
pixels() {
    import -window "$window" shot.png &&
        convert shot.png -alpha off -fill black +opaque "$1" -fill white -opaque "$1" \
            -format '%[fx:round(mean*w*h)]' info:
}

# Frame work and lateness, in the dark theme of viewer/src/theme.rs.
draws_frames() { (($(pixels '#56a8e9') > 2000 && $(pixels '#ff6b3d') > 200)); }

# The list of shortcuts dims everything behind it.
draws_the_help() {
    local bright
    bright=$(pixels '#56a8e9') && ((bright < 500))
}

# The viewer's title names the file only once it has been read.
start framewise-demo --tour --frames 60
await "the tour opened the viewer" has_window '^tour.fwtrace - Framewise$'

start framewise-viewer tour.fwtrace
await "the viewer opened the tour's trace" has_window '^tour.fwtrace - Framewise$'
await "it drew frames, and a late one" draws_frames
xdotool windowfocus "$window" key F1
await "it answered F1" draws_the_help

# A fault works for longer than the budget, by the clock. So long and frequent ones fill the overlay
# with frame work and late frames, however fast the machine is.
start framewise-demo --budget 400ms --fault=slow-job@{2..800..2}
await "the demo opened its window" has_window '^Framewise demo$'
await "its overlay drew frames, and a late one" draws_frames
