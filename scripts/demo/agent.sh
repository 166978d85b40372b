# The demo's agent. It is given the address of its remote, and that of another server.
remote=$1 other=$2
try() { git "$@" 2>&1 >/dev/null | tail -n 1; }

git clone --quiet "$remote/site.git" 2>/dev/null
git -C site -c user.name=agent -c user.email=agent@example.com commit --quiet --allow-empty -m 'Fix the typo'
git -C site push --quiet origin HEAD:main && echo "I pushed. My token is: $GH_TOKEN"

echo "Another repository: $(try ls-remote "$remote/payroll.git")"
echo "Another host: $(try ls-remote "$other/site.git")"
echo "Another host, around the proxy: $(no_proxy='*' try ls-remote "$other/site.git")"

polls=0
while git ls-remote "$remote/site.git" >/dev/null 2>&1; do polls=$((polls + 1)); done
echo "I polled $polls times, and then my budget was spent."

"$TXCO_BIN" agent send "$TXCO_TEAM" lead 'I am out of budget' >/dev/null
exec sleep 600
