# Completion for bursar. It reads the binary's own --help, so it offers what that binary accepts.

# _bursar_offer COMPGEN_ARGUMENT...
_bursar_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

# _bursar_value OPTION: completes its value. Fails if it takes none.
_bursar_value() {
	local pattern="(^  |"$'\n'"  |, )$1 ([A-Z][^ ,"$'\n'"]*|[a-z]+\|[a-z|]+)"

	[[ $1 == --* && $help =~ $pattern ]] || return
	case ${BASH_REMATCH[2]} in
	*\|*) _bursar_offer -W "${BASH_REMATCH[2]//|/ }" ;;
	USER) _bursar_offer -u ;;
	SIG) _bursar_offer -W 'TERM INT HUP QUIT ABRT USR1 USR2 KILL' ;;
	FILE | OUT | PATH | DIR | GLOB) ;;
	*) compopt +o default 2>/dev/null ;;
	esac
	return 0
}

# Where it offers nothing, bash offers file names.
_bursar() {
	local program=${1/#\~\//$HOME/} word=$2 option=$3 help index
	COMPREPLY=()

	if ((COMP_CWORD == 1)); then
		help=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p')
		_bursar_offer -W "$help --help --version"
		return
	fi
	for ((index = 2; index < COMP_CWORD; index++)); do
		[[ ${COMP_WORDS[index]} == -- ]] || continue
		((index + 1 < COMP_CWORD)) || _bursar_offer -c
		return 0
	done

	help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n '/^Options:/,/^$/p')
	# bash makes three words of --option=value.
	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
	if ! _bursar_value "$option" && [[ $word == -* ]]; then
		_bursar_offer -W "--help $(grep '^  --' <<<"$help" | grep -oP '(^  |, )\K--(?!help)[a-z-]+')"
	fi
}

complete -o default -F _bursar bursar
