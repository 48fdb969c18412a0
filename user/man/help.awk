# Turns a --help text into the body of a man page.

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return "\\&" text
}

function leave_block() {
	if (verbatim)
		print ".fi"
	verbatim = 0
}

function enter(name) {
	leave_block()
	print ".SH " name
	section = name
	gap = 0
}

function put_verbatim(line) {
	if (!verbatim)
		print (gap ? ".PP\n.nf" : ".nf")
	else if (gap)
		print ""
	verbatim = 1
	gap = 0
	print roff(line)
}

# "  --option ARG   help", "  command   summary", or more help for the one above.
function put_item(line,    apart, term) {
	gap = 0
	if (line ~ /^    /) {
		sub(/^ +/, "", line)
		print roff(line)
		return
	}
	line = substr(line, 3)
	apart = section == "COMMANDS" ? index(line, " ") : match(line, /  | [a-z]+( |$)/)
	term = apart ? substr(line, 1, apart - 1) : line
	print ".TP"
	if (section == "COMMANDS")
		print "\\fB" roff("bursar-" term) "\\fR(1)"
	else
		print "\\fB" roff(term) "\\fR"
	line = substr(line, length(term) + 1)
	sub(/^ +/, "", line)
	if (line != "")
		print roff(line)
}

/^$/ { gap = 1; next }
sub(/^Usage: /, "") { enter("SYNOPSIS"); put_verbatim($0); next }
/^[A-Z][a-z]+:$/ { enter(toupper(substr($0, 1, length($0) - 1))); next }
/^  / && (section == "OPTIONS" || section == "COMMANDS") { put_item($0); next }
/^ / { sub(section == "SYNOPSIS" ? "^ +" : "^  ", ""); put_verbatim($0); next }
{
	leave_block()
	if (section == "SYNOPSIS")
		enter("DESCRIPTION")
	if (gap)
		print ".PP"
	gap = 0
	print roff($0)
}
END { leave_block() }
