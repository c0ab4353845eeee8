"""The Spark functions that a formula may call when it comes from a model's file.

None of them reads a file, a table or a setting, or loads a class that an argument names. A function
that is not listed, such as one that a later Spark adds, is not trusted.
"""

_NUMBERS = """
abs acos acosh asin asinh atan atan2 atanh bin bit_count bit_get bround cbrt ceil ceiling conv cos
cosh cot crc32 csc degrees e exp expm1 factorial floor getbit greatest hash hex hypot least ln log
log10 log1p log2 md5 mod negative pi pmod positive pow power radians rint round sec sha sha1 sha2
shiftleft shiftright shiftrightunsigned sign signum sin sinh sqrt tan tanh try_add try_divide
try_mod try_multiply try_subtract unhex vector_avg vector_cosine_similarity vector_inner_product
vector_l2_distance vector_norm vector_normalize vector_sum width_bucket xxhash64
"""
_TEXT = """
ascii base64 bit_length btrim char char_length character_length chr collate collation concat_ws
contains decode elt encode endswith find_in_set format_number format_string from_base32 initcap
instr is_valid_utf8 jaro_winkler_similarity lcase left len length levenshtein locate lower lpad
ltrim luhn_check make_valid_utf8 mask octet_length overlay parse_url position printf quote
regexp_count regexp_extract regexp_extract_all regexp_instr regexp_replace regexp_substr repeat
replace right rpad rtrim sentences soundex space split split_part startswith substr substring
substring_index to_base32 to_binary to_char to_number to_varchar translate trim try_parse_url
try_to_binary try_to_number try_url_decode try_validate_utf8 ucase unbase64 upper url_decode
url_encode validate_utf8
"""
_TIMES = """
add_months convert_timezone current_timezone date_add date_diff date_format date_from_unix_date
date_part date_sub date_trunc dateadd datediff datepart day dayname dayofmonth dayofweek dayofyear
extract from_unixtime from_utc_timestamp hour last_day make_date make_dt_interval make_interval
make_time make_timestamp make_timestamp_ltz make_timestamp_ntz make_ym_interval minute month
monthname months_between next_day quarter second time_bucket time_diff time_from_micros
time_from_millis time_from_seconds time_to_micros time_to_millis time_to_seconds time_trunc timediff
timestamp_micros timestamp_millis timestamp_nanos timestamp_seconds timestampadd timestampdiff
to_date to_time to_timestamp to_timestamp_ltz to_timestamp_ntz to_unix_timestamp to_utc_timestamp
trunc try_make_interval try_make_timestamp try_make_timestamp_ltz try_make_timestamp_ntz try_to_date
try_to_time try_to_timestamp unix_date unix_micros unix_millis unix_nanos unix_seconds
unix_timestamp weekday weekofyear year
"""
_CONDITIONS_AND_CASTS = """
assert_true bigint binary boolean cast coalesce date dec decimal double equal_null float if ifnull
int isnan isnotnull isnull nanvl nullif nullifzero numeric nvl nvl2 raise_error regexp_like smallint
string time timestamp tinyint try_cast typeof varchar zeroifnull
"""
_NESTED_VALUES = """
aggregate array array_append array_compact array_contains array_distinct array_except array_insert
array_intersect array_join array_max array_min array_position array_prepend array_remove
array_repeat array_size array_sort array_union arrays_overlap arrays_zip cardinality concat
element_at exists explode explode_outer filter flatten forall get get_json_object inline
inline_outer is_valid_variant is_variant_null json_array_length json_object_keys json_tuple map
map_concat map_contains_key map_entries map_filter map_from_arrays map_from_entries map_keys
map_values map_zip_with named_struct parse_json posexplode posexplode_outer reduce reverse
schema_of_csv schema_of_json schema_of_variant schema_of_variant_agg sequence size slice sort_array
stack str_to_map struct to_csv to_json to_variant_object transform transform_keys transform_values
try_element_at try_parse_json try_variant_array_append try_variant_insert try_variant_set
variant_array_append variant_delete variant_explode variant_explode_outer variant_insert variant_set
variant_strip_nulls zip_with
"""
_OVER_WINDOWS = """
any any_value approx_count_distinct approx_percentile array_agg avg bit_and bit_or bit_xor bool_and
bool_or collect_list collect_set collect_union corr count count_if counter_diff covar_pop covar_samp
cume_dist dense_rank every first first_value histogram_numeric kurtosis lag last last_value lead
listagg max max_by mean median min min_by mode nth_value ntile percent_rank percentile
percentile_approx percentile_cont percentile_disc rank regr_avgx regr_avgy regr_count regr_intercept
regr_r2 regr_slope regr_sxx regr_sxy regr_syy row_number skewness some std stddev stddev_pop
stddev_samp string_agg sum try_avg try_sum var_pop var_samp variance
"""


def _upper(*lists: str) -> frozenset[str]:
    return frozenset(" ".join(lists).upper().split())


# Deterministic functions: the same arguments always give the same value.
STEADY = _upper(_NUMBERS, _TEXT, _TIMES, _CONDITIONS_AND_CASTS, _NESTED_VALUES, "input_file_name")
# Over a window, the value of one of these may depend on the order in which rows arrive.
OVER_WINDOWS = _upper(_OVER_WINDOWS)
RANDOM = _upper(
    "rand randn random randstr shuffle uniform uuid monotonically_increasing_id spark_partition_id"
)
# Words that may stand before a parenthesis, and call nothing.
KEYWORDS = _upper(
    "all and between both by case distinct div else for from group ilike in leading like not or",
    "over placing regexp rlike then trailing when",
)
# The position of the argument that gives a schema. A schema in JSON can name a class for Spark to
# load, so only one in plain SQL is allowed.
TAKE_A_TYPE = {"FROM_CSV": 1, "FROM_JSON": 1, "TRY_VARIANT_GET": 2, "VARIANT_GET": 2}
