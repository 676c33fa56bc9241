{# The column has this type. A unit test cannot tell, because dbt casts the expected values to the model's own types. #}
{% test has_type(model, column_name, type) %}
select cast(pg_typeof(tested.{{ column_name }}) as text) as actual_type
from (select 1 as one) as always left join {{ model }} as tested on false
where cast(pg_typeof(tested.{{ column_name }}) as text) <> '{{ type }}'
{% endtest %}
