# Pushes the branch that SOURCE has checked out to REMOTE.
set -eu
export GIT_TERMINAL_PROMPT=0
clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
git clone --quiet -- "$SOURCE" "$clone"

# Git asks this helper for the password, so the token is in no argument list and no file.
helper='!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'
git -C "$clone" -c credential.helper= -c credential.helper="$helper" push --porcelain -- "$REMOTE" HEAD
