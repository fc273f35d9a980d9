#!/bin/sh
# Copies /source to /target, and proves the copy by comparing both sides. It needs nothing but BusyBox.
#
#   MODE=probe   only checks that the data fits
#   ROOM_KIB     the size of a target that is smaller than its source, or else 0
#
# The plugin reads the log's last line, "copying DONE_KIB TOTAL_KIB" or "proving SECONDS", and the termination message.
# shellcheck disable=SC3040,SC2016 # BusyBox has pipefail, and the inner shells expand their own variables.
set -euo pipefail
export LC_ALL=C
source=${SOURCE:-/source} target=${TARGET:-/target} work=${WORK:-/work} verdict=${VERDICT:-/dev/termination-log}

fail() {
  { echo "$1" && head -n 6 "$work/errors"; } | cut -c 1-400 >"$verdict"
  exit 1
}

used_kib() { { du -sk "$1" 2>/dev/null || true; } | cut -f 1; }

# lost+found belongs to the file system, and only root may read it.
each() { find . -mindepth 1 -path ./lost+found -prune -o "$@"; }

# All that a copy has to keep of a folder, one line for each fact.
describe() (
  cd "$1"
  {
    each -type d -exec stat -c '%n: folder, mode %f, owner %u:%g, time %Y' {} + &&
      each -type l -exec stat -c '%N: link, owner %u:%g' {} + &&
      each ! -type d ! -type l -exec stat -c '%n: mode %f, owner %u:%g, %s bytes, %h names, time %Y' {} + &&
      each -type f -size +0 -exec md5sum {} +
  } | sort
)

# BusyBox's cp fills holes, so files with large ones are copied first, without their blocks of zeros.
copy_sparse_files() {
  each -type f -size +16384k -links 1 -exec sh -euc '
    for file; do
      size=$(stat -c %s "$file") copy=$0/$file block=0
      [ $((size - $(stat -c "%b * %B" "$file"))) -gt 16777216 ] || continue
      mkdir -p "${copy%/*}"
      truncate -s "$size" "$copy"
      while [ $((block * 4194304)) -lt "$size" ]; do
        sum=$(dd if="$file" bs=4194304 skip=$block count=1 status=none | md5sum)
        [ "$sum" = "$ZEROS" ] || dd if="$file" of="$copy" bs=4194304 skip=$block seek=$block count=1 conv=notrunc status=none
        block=$((block + 1))
      done
      chown "$(stat -c %u:%g "$file")" "$copy"
      chmod "$(stat -c %a "$file")" "$copy"
      touch -r "$file" "$copy"
    done' "$target" {} +
}

# Measuring many files takes a while, so the pause grows with the time that it took.
report() {
  started=$(date +%s) pause=1
  while sleep "$pause"; do
    before=$(date +%s)
    if [ -e "$work/copied" ]; then echo "proving $((before - started))"; else echo "copying $(used_kib "$target") $total"; fi
    pause=$((2 + 5 * ($(date +%s) - before)))
  done
}

: >"$work/errors"
[ -d "$source" ] || exit 0
[ "$MODE" = copy ] || [ "$ROOM_KIB" -gt 0 ] || exit 0
total=$(used_kib "$source")
if [ "$ROOM_KIB" -gt 0 ]; then
  free=$(($(stat -f -c '%a * %S' "$target") / 1024))
  [ "$free" -lt "$ROOM_KIB" ] || free=$ROOM_KIB
  [ "$total" -le "$free" ] || fail "the target is too small: the data takes $((total / 1024 + 1)) MiB, and there is room for $((free / 1024)) MiB"
fi
[ "$MODE" = copy ] || exit 0

exec 2>>"$work/errors"
cd "$source" || fail "the source cannot be read"
[ -z "$(cd "$target" && each -print -quit)" ] || fail "the new volume is not empty"
report &
reporter=$!
trap 'kill "$reporter"' EXIT
describe "$source" >"$work/source" &
reader=$!

ZEROS=$(dd if=/dev/zero bs=4194304 count=1 status=none | md5sum)
export ZEROS
copy_sparse_files || fail "a sparse file could not be copied"
find . -mindepth 1 -maxdepth 1 ! -name lost+found -exec sh -c 'exec cp -au "$@" "$0"' "$target/" {} + ||
  fail "a file could not be copied"
# The top folder is the mount point, which only root can give away.
chown "$(stat -c %u:%g .)" "$target" 2>/dev/null || true
chmod "$(stat -c %a .)" "$target" 2>/dev/null || true
: >"$work/copied"

sync -f "$target" &
writer=$!
describe "$target" >"$work/target" || fail "the copy cannot be read back"
wait "$writer" || fail "the copy could not be written to its disk"
wait "$reader" || fail "a file of the source cannot be read"
diff "$work/source" "$work/target" -q >/dev/null || {
  sort "$work/source" "$work/target" | uniq -u >"$work/errors"
  fail "the copy differs from its source"
}
echo "proved $(grep -c ' names, time ' "$work/target" || true) $total" >"$verdict"
