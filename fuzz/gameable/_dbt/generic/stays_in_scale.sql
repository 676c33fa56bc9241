{# Fails when the unit changes: more than 5 values, and more than 1 in 1,000, are over 20 times the 80th percentile. #}
{% test stays_in_scale(model, column_name) %}
with sizes as (select abs(nullif(cast({{ column_name }} as double precision), 'NaN')) as size from {{ model }})
select count(*) as huge_values
from sizes
where size > 20 * (select percentile_cont(0.8) within group (order by size) from sizes where size > 0 and size < 'Infinity')
having count(*) > greatest(5, (select count(*) from sizes) / 1000)
{% endtest %}
