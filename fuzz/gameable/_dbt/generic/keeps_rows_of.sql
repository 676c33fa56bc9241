{# The model has one row for each row of `to` that meets `only`. With `per`, it has one for each group of those. #}
{% test keeps_rows_of(model, to, only='true', per=none) %}
select model_rows, expected_rows
from (select count(*) as model_rows from {{ model }}) as actual
cross join (
    select count(*) as expected_rows
    from (select 1 from {{ to }} where {{ only }}{% if per %} group by {{ per }}{% endif %}) as kept
) as expected
where model_rows <> expected_rows
{% endtest %}
