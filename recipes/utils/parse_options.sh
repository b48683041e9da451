# shellcheck shell=bash
# Source this after giving each option its default: `stop_stage=9` makes --stop-stage an option.
# It takes `--name value` and `--name=value` anywhere, and leaves the other arguments in "$@".
# An option whose default is true or false may stand bare. `--config FILE` sources a file of
# name=value lines first, in which a lower-case name must be an option. FILE is looked for from the
# working directory, and then beside the script. It needs recipe.sh.

set_option() {
  local option_name=${1#--}
  option_name=${option_name//-/_}
  [[ $option_name =~ ^[a-z][a-z0-9_]*$ && -n ${!option_name+set} ]] ||
    die "there is no option $1; see --help"
  if [[ ${!option_name} =~ ^(true|false)$ && ! $2 =~ ^(true|false)$ ]]; then
    die "$1 takes true or false, not '$2'"
  fi
  printf -v "$option_name" %s "$2"
}

_settings=() _positionals=()
while (($#)); do
  case $1 in
    -h | --help) usage && exit 0 ;;
    --) _positionals+=("${@:2}") && break ;;
    --*=*) _settings+=("${1%%=*}" "${1#*=}") ;;
    --*)
      _name=${1#--} && _name=${_name//[^a-z0-9]/_}
      if [[ $_name == [a-z]* && ${!_name-} =~ ^(true|false)$ && ! ${2-} =~ ^(true|false)$ ]]; then
        _settings+=("$1" true)
      else
        (($# > 1)) || die "$1 needs a value; see --help"
        _settings+=("$1" "$2") && shift
      fi
      ;;
    *) _positionals+=("$1") ;;
  esac
  shift
done
for ((_i = 0; _i < ${#_settings[@]}; _i += 2)); do
  if [[ ${_settings[_i]} == --config ]]; then
    _file=${_settings[_i + 1]}
    [[ -e $_file || ! -f $(dirname -- "$0")/$_file ]] || _file=$(dirname -- "$0")/$_file
    require_files "$_file"
    _config=$(tr -d '\r' <"$_file") && _config=${_config#$'\xef\xbb\xbf'}
    while IFS= read -r _line; do
      if [[ $_line =~ ^[[:space:]]*([a-z][a-z0-9_]*)= ]] && _name=${BASH_REMATCH[1]}; then
        [[ -n ${!_name+set} ]] || die "$_file sets $_name, which is no option; see --help"
      fi
    done <<<"$_config"
    eval "$_config"
  fi
done
for ((_i = 0; _i < ${#_settings[@]}; _i += 2)); do
  [[ ${_settings[_i]} == --config ]] || set_option "${_settings[_i]}" "${_settings[_i + 1]}"
done
set -- ${_positionals[@]+"${_positionals[@]}"}

for _name in stage stop_stage; do
  [[ ${!_name-0} =~ ^-?(0|[1-9][0-9]*)$ ]] ||
    die "--${_name/_/-} takes a whole number, not '${!_name}'"
done
[[ ${nj-1} =~ ^[1-9][0-9]*$ ]] || die "--nj takes a positive whole number, not '${nj-}'"
if [[ -n ${stage-} && -n ${stop_stage-} ]] && ((stage > stop_stage)); then
  die "--stage $stage is after --stop-stage $stop_stage, so nothing would run"
fi
