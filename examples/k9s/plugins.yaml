# Add these to the plugins.yaml that `k9s info` names. On a namespace or any other object, Shift-W says why it is stuck,
# and Shift-U repairs it after asking. Names reach the script as arguments, never as part of it.
plugins:
  unwedge-explain:
    shortCut: Shift-W
    description: Why stuck
    scopes: [all]
    command: sh
    args:
    - -c
    - &script |
      verb=$1 ctx=$2 target=$3 home=$4
      [ -z "$5" ] || export KUBECONFIG="$5"
      case $home in "" | -) set -- ;; *) set -- -n "$home" ;; esac
      case $target in namespaces./*) set -- ;; esac
      unwedge "$verb" --context "$ctx" "$@" -- "$target"
      printf '\nPress Enter to go back to k9s. '
      read -r _
    - k9s
    - explain
    - $CONTEXT
    - $RESOURCE_NAME.$RESOURCE_GROUP/$NAME
    - $NAMESPACE
    - $KUBECONFIG
  unwedge-fix:
    shortCut: Shift-U
    description: Unwedge
    scopes: [all]
    dangerous: true
    command: sh
    args: [-c, *script, k9s, fix, $CONTEXT, $RESOURCE_NAME.$RESOURCE_GROUP/$NAME, $NAMESPACE, $KUBECONFIG]
