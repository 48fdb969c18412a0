# chores.bash [leak]: redirections, pipelines, substitutions, jobs and timeouts, all put away.
set -e
say() { echo "$@"; }

cat >scratch <<END
$(say text | tr t T)
END
while read -r line; do say "$line"; done <scratch >copy
diff <(sort scratch) <(sort copy) >/dev/null
read -r line <<<"text"
say "$line" | { read -r line && say "$line"; } >/dev/null
(say quiet) >/dev/null 2>&1
{ said=$(say inner 2>&1); } 2>/dev/null

exec {log}>log
say "$said" >&"$log"
exec {log}>&-

coproc cat
input=${COPROC[1]}
exec {input}>&-
sleep 0.01 &
wait
timeout 10 true

trap 'rm scratch' EXIT
[[ ! $1 ]] || exec 7>planted
finish() { exit 0; }
finish >/dev/null
