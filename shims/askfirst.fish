# Puts the shims back in front whenever PATH changes.
set -g _askfirst_bin_ID (builtin realpath -s (status dirname)/../../bin)

function _askfirst_first_ID --on-variable PATH
    set -l bin $_askfirst_bin_ID
    # A session inside another has both sessions' shims, and either may lead.
    if not contains -- $bin $PATH; or not string match -q -- '*/askfirst/shims/*/bin' $PATH[1]
        set -l rest
        for folder in $PATH
            test "$folder" = $bin; or set -a rest $folder
        end
        set -gx PATH $bin $rest
    end
    # The new folders may hold programs that have no shim yet.
    set -q argv[1]; and $bin/.look
end

_askfirst_first_ID
