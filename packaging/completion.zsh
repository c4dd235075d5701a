#compdef profd
# Completion of profd for zsh. Commands and options come from profd's own help.

local -a verbs rest
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
	verbs=(${(f)"$($words[1] --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
	_describe command verbs
	return
fi

local -i dashes=$words[(i)--]
if [[ $words[2] == record ]] && ((dashes < CURRENT)); then
	shift $dashes words
	((CURRENT -= dashes))
	_normal
	return
fi

# The own names of the hottest functions in profile.profd.
local program=$words[1]
_profd_functions() {
	compadd -- $($program report --json -n 200 2>/dev/null |
		sed -nE '/^  "functions"/,/^  \]/s/^ *"name": "(.*[:.])?([A-Za-z_][A-Za-z0-9_]*)",$/\2/p')
}

# The fixed metrics, and the kernel events of profile.profd.
_profd_metrics() {
	compadd -- samples blame alloc-bytes live-bytes lock-time exceptions \
		${(f)"$($program report --json -n 1 2>/dev/null |
			sed -nE '/^  "kernel_events"/,/^  \]/s/^      "name": "(.*)",$/\1/p')"}
}

# The event after the last comma.
_profd_events() {
	compset -P '*,'
	compadd -- $($program events 2>/dev/null |
		sed -nE '1d; s/^ *([a-z_0-9]+:)[A-Z].*/\1/p; s/^ *([A-Za-z0-9_:\/-]+) .*/\1/p')
}

# Also of processes on other terminals.
_profd_names() { _process_names -a "$@" }

case $words[2] in
attach | top | doctor) rest=('*: : _alternative pids:pid:_pids names:name:_profd_names') ;;
dump) rest=('*: : _alternative pids:pid:_pids names:name:_profd_names files:core:_files') ;;
record) rest=('*::command:_normal') ;;
events) rest=('1:event:_profd_events') ;;
annotate) rest=('1:function:_profd_functions' '*:file:_files') ;;
*) rest=('*:file:_files') ;;
esac
local line name
local -a flags
for line in ${(f)"$($words[1] help $words[2] 2>/dev/null | sed -nE 's/^  (-., )?(--.*)/\2/p')"}; do
	name=${line%% *}
	line=${${line#*  }##[ ]#}
	line="[${line//[][]/}]"
	case $name in
	--events=*) flags+=("*--events=${line}:event:_profd_events" "*-e+${line}:event:_profd_events") ;;
	--user=*) flags+=("--user=${line}:user:_users") ;;
	--metric=*) flags+=("--metric=${line}:metric:_profd_metrics") ;;
	--pid=*) flags+=("--pid=${line}:pid:_pids") ;;
	*=*'|'*) flags+=("${name%%=*}=${line}:choice:(${${name#*=}//\|/ })") ;;
	*=*) flags+=("${name%%=*}=${line}:${name#*=}:_files") ;;
	*) flags+=("$name$line") ;;
	esac
done
shift words
((CURRENT--))
_arguments -S $flags $rest
