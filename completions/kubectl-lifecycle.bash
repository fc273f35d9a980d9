# shellcheck shell=bash
# Completes `kubectl-lifecycle` in bash:   source <(kubectl lifecycle completion bash)

_kubectl_lifecycle() {
  # COMP_WORDS is also split at = and :, which flags and context names contain.
  local line=${COMP_LINE:0:COMP_POINT} words reply flag=
  # shellcheck disable=SC2162 # a backslash escapes a space, as on the command line
  read -a words <<<"$line"
  [[ $line != *[^\\][[:space:]] ]] || words+=("")
  local word=${words[${#words[@]} - 1]}
  [[ $word != -*=* ]] || flag=${word%%=*}=

  COMPREPLY=()
  while IFS=$'\t' read -r reply _; do
    case $reply in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *)
        # bash replaces only $2, the end of the word.
        reply=$flag$reply
        printf -v reply %q "${reply:${#word}-${#2}}"
        COMPREPLY+=("$reply")
        ;;
    esac
  done < <(kubectl-lifecycle __complete -- "${words[@]:1}" 2>/dev/null </dev/null)
}

complete -F _kubectl_lifecycle kubectl-lifecycle
