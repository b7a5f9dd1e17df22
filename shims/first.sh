# shellcheck shell=sh
# Puts the shims first on PATH, and keeps $? as it was. Read by sh, bash and zsh.
{
    _askfirst_status=$?
    _askfirst_bin=@BIN@
    _askfirst_rest=@PATH@
    if [ "${PATH-}" != "${_askfirst_seen_ID-$_askfirst_rest}" ]; then
        _askfirst_rest=:${PATH-}:
        while [ "$_askfirst_rest" != "${_askfirst_rest#*:"$_askfirst_bin":}" ]; do
            _askfirst_rest=${_askfirst_rest%%:"$_askfirst_bin":*}:${_askfirst_rest#*:"$_askfirst_bin":}
        done
        export PATH="$_askfirst_bin${_askfirst_rest%:}"
        _askfirst_seen_ID=$PATH
        # The new folders may hold programs that have no shim yet.
        "$_askfirst_bin/.look" || :
    fi
    eval "unset _askfirst_status _askfirst_bin _askfirst_rest; return $_askfirst_status"
} 2>/dev/null
