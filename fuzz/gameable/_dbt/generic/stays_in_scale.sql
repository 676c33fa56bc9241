{# Fails when the unit changes: more than 5 values, and more than 1 in 1,000, are over 20 times the 95th percentile. #}
{% test stays_in_scale(model, column_name) %}
select count(*) as huge_values
from {{ model }}
where abs({{ column_name }}) > 20 * (
    select percentile_cont(0.95) within group (order by abs({{ column_name }})) from {{ model }} where {{ column_name }} <> 0
)
having count(*) > greatest(5, (select count(*) from {{ model }}) / 1000)
{% endtest %}
