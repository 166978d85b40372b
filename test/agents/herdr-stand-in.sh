#!/bin/sh
# Stands in for herdr. A pane is a file under $HERDR_SOCKET_PATH that holds its terminal's id.
panes=$HERDR_SOCKET_PATH
echo "$*" >> "$panes/calls"
describe() { printf '{"result":{"pane":{"pane_id":"%s","terminal_id":"%s"}}}\n' "$1" "$(cat "$panes/$1")"; }

if [ "$2" != split ] && [ ! -f "$panes/$3" ]; then
  echo '{"error":{"code":"pane_not_found"}}' >&2
  exit 1
fi
case $2 in
  split) echo "term_$$" > "$panes/w1:p2" && describe w1:p2 ;;
  run) HERDR_PANE_ID=$3 setsid sh -c "$4" </dev/null >"$panes/screen" 2>&1 & ;;
  get) describe "$3" ;;
  close) rm "$panes/$3" ;;
  *) exit 2 ;;
esac
