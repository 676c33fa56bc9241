{# Fails when a load arrives twice: more than 5 rows, and more than 1 in 1,000, repeat another in all these columns. #}
{% test few_repeated_rows(model, columns) %}
select sum(copies - 1) as repeated_rows
from (select count(*) as copies from {{ model }} group by {{ columns | join(', ') }}) as alike
having sum(copies - 1) > greatest(5, sum(copies) / 1000)
{% endtest %}
