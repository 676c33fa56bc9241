{# The column adds up to the same as `field` does in the rows of `to` that meet `only`. A NaN is left out of both. #}
{% test matches_total(model, column_name, to, field, only='true') %}
select total, expected_total
from (
    select coalesce(sum(nullif(cast({{ column_name }} as double precision), 'NaN')), 0) as total from {{ model }}
) as actual
cross join (
    select coalesce(sum(nullif(cast({{ field }} as double precision), 'NaN')), 0) as expected_total
    from {{ to }} where {{ only }}
) as expected
where total <> expected_total and abs(total - expected_total) > least(0.01 + abs(expected_total) / 1e6, 1e15)
{% endtest %}
