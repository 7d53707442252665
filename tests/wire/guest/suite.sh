# shellcheck shell=bash
# Sourced, with a Debian suite's name in $suite. It moves to a folder that goes at exit, and defines
# `from_suite`, which runs an apt program on that suite alone and leaves the machine's lists as they are.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
mkdir -p lists/partial cache/archives/partial none
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
echo "deb ${mirror:?this needs Debian, after apt-get update} ${suite:?} main" >sources.list

from_suite() {
    "$1" -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts="$work/none" \
        -o Dir::State::lists="$work/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$work/cache" \
        -o APT::Sandbox::User="$(id -un)" "${@:2}"
}
from_suite apt-get -qq update
