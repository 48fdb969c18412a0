# browse FILE: the page as Chromium holds it once loaded.
browse() {
	local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
		--disable-background-networking --disable-component-update)
	((EUID != 0)) || flags+=(--no-sandbox)
	chromium "${flags[@]}" --user-data-dir="$(mktemp -d -p .)" --dump-dom "file://$PWD/$1" \
		2>/dev/null 3>&-
}

# ask DOM XPATH
ask() {
	xmllint --html --xpath "$2" "$1" 2>/dev/null
}
