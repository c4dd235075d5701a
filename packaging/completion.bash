# Completion of profd for bash. Commands, options and choices come from profd's own help.
# shellcheck shell=bash disable=SC2207

_profd_commands() { "$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'; }

# Prints "--name=VALUE" or "--name", behind the short form where there is one.
_profd_options() { "$1" help "$2" 2>/dev/null | sed -nE 's/^  ((-., )?--[^ ]+).*/\1/p'; }

# The own names of the hottest functions in profile.profd. Only plain words get to the shell.
_profd_functions() {
	"$1" report --json -n 200 2>/dev/null |
		sed -nE '/^  "functions"/,/^  \]/s/^ *"name": "(.*[:.])?([A-Za-z_][A-Za-z0-9_]*)",$/\2/p'
}

# The fixed metrics, and the kernel events of profile.profd. Only plain words get to the shell.
_profd_metrics() {
	echo samples blame alloc-bytes live-bytes lock-time exceptions
	"$1" report --json -n 1 2>/dev/null |
		sed -nE '/^  "kernel_events"/,/^  \]/s|^      "name": "([A-Za-z0-9_:./+-]+)",$|\1|p'
}

# Pids, or after a letter names. Anyone can name a process, so only plain words get to the shell.
_profd_processes() {
	if [[ $cur == *[!0-9]* ]]; then
		COMPREPLY=($(compgen -W "$(grep -hxE '[A-Za-z0-9_.+-]+' /proc/[0-9]*/comm 2>/dev/null)" -- "$cur"))
	else
		_pids
	fi
}

# The event after the last comma. Bash breaks a word at each colon, so this takes the whole one.
_profd_events() {
	local word=${COMP_LINE:0:COMP_POINT} before=
	word=${word##*[ =]}
	[[ $word == *,* ]] && before=${word%,*},
	COMPREPLY=($(compgen -P "$before" -W "$("$1" events 2>/dev/null |
		sed -nE '1d; s/^ *([a-z_0-9]+:)[A-Z].*/\1/p; s/^ *([A-Za-z0-9_:\/-]+) .*/\1/p')" -- "${word##*,}"))
	__ltrim_colon_completions "$word"
}

_profd_value() {
	case $1 in
	*'|'*) COMPREPLY=($(compgen -W "$(tr '|' '\n' <<<"$1" | grep '^[a-z]')" -- "$cur")) ;;
	PID*) _profd_processes ;;
	DIR) _filedir -d ;;
	FILE | OUT | PATH | PROGRAM) _filedir ;;
	esac
}

_profd() {
	# shellcheck disable=SC2034
	local cur prev words cword split options value i
	_init_completion -s -n : || return
	if ((cword == 1)) || [[ ${words[1]} == help ]]; then
		COMPREPLY=($(compgen -W "help $(_profd_commands "$1")" -- "$cur"))
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${words[1]} == record && ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	options=$(_profd_options "$1" "${words[1]}")
	value=$(awk -F '(, |=)' -v name="$prev" '/=/ && ($1 == name || /, / && $2 == name) {
		sub(/^[^=]*=/, ""); print }' <<<"$options")
	if [[ ${COMP_LINE:0:COMP_POINT} =~ \ (-e\ +|--events[=\ ]\ *)[^\ ]*$ ]]; then
		_profd_events "$1"
	elif [[ $prev == --user ]]; then
		COMPREPLY=($(compgen -u -- "$cur"))
	elif [[ $prev == --metric ]]; then
		COMPREPLY=($(compgen -W "$(_profd_metrics "$1")" -- "$cur"))
		__ltrim_colon_completions "$cur"
	elif [[ $value ]]; then
		_profd_value "$value"
	elif [[ $cur == -* ]]; then
		COMPREPLY=($(compgen -W "$(grep -o -- '--[^=]*' <<<"$options")" -- "$cur"))
	else
		case ${words[1]} in
		attach | top | doctor) _profd_processes ;;
		events) _profd_events "$1" ;;
		dump) _profd_processes; _filedir ;;
		record) _command_offset "$COMP_CWORD" ;;
		annotate)
			if ((cword == 2)); then
				COMPREPLY=($(compgen -W "$(_profd_functions "$1")" -- "$cur"))
			else
				_filedir
			fi
			;;
		*) _filedir ;;
		esac
	fi
}

complete -F _profd profd
