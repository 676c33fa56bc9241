{# For each `key`, the column is what `aggregate` gives for the rows of `to` that have that key as their `per`. #}
{% test matches_groups(model, column_name, key, to, per, aggregate, only='true') %}
select group_key, actual_value, expected_value
from (select {{ key }} as group_key, coalesce({{ column_name }}, 0) as actual_value from {{ model }}) as actual
left join (
    select {{ per }} as group_key, {{ aggregate }} as expected_value from {{ to }} where {{ only }} group by 1
) as expected using (group_key)
where group_key is not null
    and actual_value <> coalesce(expected_value, 0)
    {# NaN sorts above every number, so `least` keeps it from becoming the margin. #}
    and abs(actual_value - coalesce(expected_value, 0)) > least(0.01 + abs(actual_value) / 1e6, 1e15)
{% endtest %}
