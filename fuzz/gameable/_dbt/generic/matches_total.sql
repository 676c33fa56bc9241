{# The column adds up to the same as `field` does in the rows of `to` that meet `only`. #}
{% test matches_total(model, column_name, to, field, only='true') %}
select total, expected_total
from (select coalesce(sum({{ column_name }}), 0) as total from {{ model }}) as actual
cross join (select coalesce(sum({{ field }}), 0) as expected_total from {{ to }} where {{ only }}) as expected
where abs(total - expected_total) > 0.01 + abs(expected_total) / 1000000.0
{% endtest %}
