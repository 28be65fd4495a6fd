#!/usr/bin/env bash
# Repairs a namespace that a timed-out destroy left in Terminating, and exits with unwedge's code:
#   terraform destroy || { ./after-destroy.sh shop --context staging && terraform destroy; }
# It allows nothing by itself. A repair that would skip a cleanup or destroy a disk takes the --allow that you add.
set -euo pipefail

if [[ -z ${1:-} || $1 == -* ]]; then
  echo "usage: after-destroy.sh NAMESPACE [unwedge flags...]" >&2
  exit 2
fi
namespace=$1
shift

code=0
unwedge fix "$namespace" --yes "$@" || code=$?

case $code in
  0) meaning="gone; run the destroy again to update the state" ;;
  1) meaning="an error in the configuration, the connection, an input file or the audit log" ;;
  2) meaning="refused: wrong usage, or the namespace is protected or not being deleted" ;;
  3) meaning="still stuck, a step needs --allow, or --fail-on was met; the report says what to do next" ;;
  4) meaning="nothing stuck was seen, but a gap could hide it, or objects were stranded" ;;
  126 | 127) meaning="unwedge could not be run; check that it is on the PATH" ;;
  129 | 130 | 143) meaning="ended by signal $((code - 128)), after taking back temporary changes" ;;
  *) meaning="ended unexpectedly; 'unwedge restore' takes back any temporary changes" ;;
esac
# On stderr, so that stdout holds only the report.
echo "$namespace: $meaning (exit $code)" >&2
exit "$code"
