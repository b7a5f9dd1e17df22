# Stands in for each of zsh's start-up files: the user's own, then the shims.
# ZDOTDIR is the user's while their file runs, and ours again for the next file and the next zsh.
: ${_askfirst_folder_ID=@USERS@}
if [[ -n $_askfirst_folder_ID ]]; then ZDOTDIR=$_askfirst_folder_ID; else unset ZDOTDIR; fi
# Some systems' global files put the history in ZDOTDIR.
[[ ${HISTFILE-} == @SHELF@/* ]] && HISTFILE=${ZDOTDIR-$HOME}/${HISTFILE:t}
[[ -r ${ZDOTDIR-$HOME}/@FILE@ ]] && source "${ZDOTDIR-$HOME}/@FILE@"
_askfirst_folder_ID=${ZDOTDIR-}
export ZDOTDIR=@SHELF@
source @SHELF@/first.sh || :

if [[ -o interactive ]]; then
    _askfirst_prompt_ID() { source @SHELF@/first.sh || : }
    precmd_functions=(${precmd_functions[@]:#_askfirst_prompt_ID} _askfirst_prompt_ID)
fi
