# shellcheck shell=bash disable=SC1090,SC1091
# The start-up file of an interactive bash: the ones that it would have read, then the shims.
if shopt -q login_shell; then
    # A login shell reads a file of our choosing only in POSIX mode. Undo all that came with it.
    set +o posix
    shopt -u inherit_errexit 2>/dev/null
    [ "${HISTFILE-}" = ~/.sh_history ] && HISTFILE=~/.bash_history
    ENV=${ASKFIRST_ENV-}
    unset ASKFIRST_ENV
    [ -r /etc/profile ] && . /etc/profile
    for _askfirst_file in ~/.bash_profile ~/.bash_login ~/.profile; do
        if [ -r "$_askfirst_file" ]; then
            . "$_askfirst_file"
            break
        fi
    done
else
    _askfirst_file=${ASKFIRST_RCFILE-~/.bashrc}
    unset ASKFIRST_RCFILE
    [ -r "$_askfirst_file" ] && . "$_askfirst_file"
fi
unset _askfirst_file
. @SHELF@/first.sh || :

_askfirst_prompt() { . @SHELF@/first.sh; }
export -n PROMPT_COMMAND
PROMPT_COMMAND="${PROMPT_COMMAND-}"$'\n'_askfirst_prompt
