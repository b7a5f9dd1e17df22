# shellcheck shell=sh disable=SC1090,SC1091
# Stands in for the file that BASH_ENV or ENV named. Shells expand those values, so this does too.
{
    _askfirst_file=@USERS@
    eval "_askfirst_file=\"$_askfirst_file\""
    case $_askfirst_file in \~/*) _askfirst_file=${HOME-}${_askfirst_file#?} ;; esac
} 2>/dev/null
if { [ -r "$_askfirst_file" ]; } 2>/dev/null; then
    . "$_askfirst_file"
fi
{ unset _askfirst_file; . @SHELF@/first.sh || :; } 2>/dev/null
