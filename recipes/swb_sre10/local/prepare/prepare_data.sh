# shellcheck shell=bash disable=SC2154
# Stages 0 to 2 of run.sh, which sources this and sets its options. They leave, under $prepared:
#   out_domain/  vectors.ark, utt2spk
#   all/         the in-domain vectors.ark and utt2spk; trials, enrol.ark, test.ark
#   male/        the same for the males, if genders are known
#   zeroth/      the zeroth-order statistics of the males, or else of all, if there are any
#   corpus.json  the data's name and counts

# given_options NAME...: sets $given to the words `--name=value` of those that are set.
given_options() {
  local name
  given=()
  for name; do [[ -z ${!name} ]] || given+=("--${name//_/-}=${!name}"); done
}

# select_set NAME FOLDER ARGUMENT...
select_set() {
  local_step "$1" --uses "$2/vectors.ark" --uses "$2/utt2spk" prepare/select_set.py "${@:3}" "$2"
}

# select_trials NAME FOLDER ARGUMENT...
select_trials() {
  local_step "$1" --uses "$2/trials" --uses "$2/enrol.ark" --uses "$2/test.ark" \
    prepare/select_trials.py "${@:3}" "$2"
}

given_options scale dim seed preset
if [[ -z $data$swb$sre$enrol$test ]]; then
  [[ $from_audio == false && -z $trials$sre10_key ]] ||
    die "give the data too: --data, or --swb, --sre, --enrol and --test"
  if grep -qs '"simulated": false' -- "$prepared/corpus.json"; then
    die "$exp holds results on real data; give that data again, or another folder to simulate in"
  fi
  data=$exp/simulated
  if in_stage 0 "no data was given, so SIMULATE a corpus"; then
    step simulate --uses "$data" daadapt simulate ${given[@]+"${given[@]}"} "$data"
  fi
  ((stop_stage > 0)) || exit 0
elif ((${#given[@]})); then
  die "${given[0]%%=*} applies only to the simulated corpus; leave it out"
fi

source_name=''
for folder in "$data" "$swb" "$sre" "$enrol" "$test"; do
  [[ -d $folder ]] || continue
  folder=$(CDPATH='' cd -- "$folder" && pwd)
  source_name+=${source_name:+, }${folder##*/} # no path: the report is for others to read
done
[[ $data != "$exp/simulated" ]] || source_name="daadapt simulate${given[*]+ ${given[*]}}"
for part in swb:out_domain sre:in_domain enrol:eval test:eval; do
  name=${part%:*}
  [[ -n ${!name}$data ]] || die "--$name is missing; give all four folders, or --data"
  printf -v "$name" %s "$(plain_path "${!name:-${data%/}/${part#*:}}")"
  [[ -d ${!name} ]] || die "${!name} is not a folder"
done
simulated=false
for folder in "$swb" "$sre" "$enrol" "$test"; do
  [[ ! -f $folder/../SIMULATED ]] || simulated=true
done
[[ -z $trials || -z $sre10_key ]] || die "--trials and --sre10-key exclude each other; give one"
[[ -n $trials$sre10_key ]] || trials=$(first_file "$test" trials trials.gz)
for file in "$trials" "$sre10_key" "$swb_list" "$sre_list"; do
  [[ -z $file ]] || require_files "$file"
done
sre_genders=$sre/spk2gender enrol_genders=$enrol/spk2gender

given_options num_gauss ivector_dim ubm_iters extractor_iters
if [[ $from_audio == true ]]; then
  audio=(swb "$swb" "$swb_list" sre "$sre" "$sre_list" enrol "$enrol" '')
  test_name=enrol
  if [[ ! $test -ef $enrol ]]; then test_name='test' audio+=(test "$test" ''); fi
  if in_stage 1 "train an i-vector extractor with Kaldi, and extract"; then
    "$here/local/prepare/extract_ivectors.sh" --nj "$nj" --cmd "$cmd" --log-dir "$log_dir" \
      --allow-scp-commands "$allow_scp_commands" ${given[@]+"${given[@]}"} \
      "$exp/ivectors" "${audio[@]}"
  fi
  swb=$exp/ivectors/swb sre=$exp/ivectors/sre
  enrol=$exp/ivectors/enrol test=$exp/ivectors/$test_name
  swb_list='' sre_list=''
elif ((${#given[@]})); then
  die "${given[0]%%=*} applies only with --from-audio"
fi

if in_stage 2 "select the utterances and trials, and check the counts"; then
  swb_vectors=$(vectors_in "$swb")
  sre_vectors=$(vectors_in "$sre")
  enrol_vectors=$(vectors_in "$enrol")
  test_vectors=$(vectors_in "$test")
  swb_labels=$(first_file "$swb" utt2spk spk2utt)
  sre_labels=$(first_file "$sre" utt2spk spk2utt)
  enrol_labels=$(first_file "$enrol" utt2spk spk2utt 2>/dev/null) || enrol_labels=''
  allowed=--allow-scp-commands=$allow_scp_commands

  mkdir -p -- "$prepared"
  if [[ -n $sre10_key ]]; then
    trials=$prepared/condition5.trials
    local_step convert_key prepare/convert_sre10_key.py "$sre10_key" "$trials"
  fi
  evaluation=("$allowed" --enrol-labels="$enrol_labels" "$trials" "$enrol_vectors" "$test_vectors")
  select_set select_swb "$prepared/out_domain" "$allowed" --list="$swb_list" \
    "$swb_vectors" "$swb_labels"
  select_set select_sre "$prepared/all" "$allowed" --list="$sre_list" "$sre_vectors" "$sre_labels"
  select_trials select_trials "$prepared/all" "${evaluation[@]}"

  if [[ -f $sre_genders && -f $enrol_genders ]]; then
    select_set select_male_sre "$prepared/male" --male "$sre_genders" \
      "$prepared/all"/{vectors.ark,utt2spk}
    select_trials select_male_trials "$prepared/male" --male "$enrol_genders" "${evaluation[@]}"
    clustered=$prepared/male/utt2spk
  else
    echo "Without $sre_genders and $enrol_genders, Dey's systems use all speakers." >&2
    rm -rf -- "$prepared/male"
    clustered=$prepared/all/utt2spk
  fi
  if zeroth=$(first_file "$sre" zeroth.ark zeroth.scp 2>/dev/null); then
    select_set select_zeroth "$prepared/zeroth" "$allowed" --list "$clustered" \
      "$zeroth" "$clustered"
  else
    rm -rf -- "$prepared/zeroth"
  fi

  local_step check_data --uses "$prepared" --stdout "$prepared/counts.txt" prepare/check_data.py \
    --source="$source_name" --simulated="$simulated" "$prepared" "$prepared/corpus.json"
  cat -- "$prepared/counts.txt" >&2
fi
