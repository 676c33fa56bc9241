{# The model has each of these rows. It suits a model that has no parent, such as a calendar. #}
{% test includes_rows(model, rows) %}
{% for row in rows %}
select {{ loop.index }} as missing_row
from (
    select count(*) as found from {{ model }} where true
    {%- for name, value in row.items() %}
        and {{ name }} {% if value is none %}is null{% else %}= '{{ value | string | replace("'", "''") }}'{% endif %}
    {%- endfor %}
) as matching
where found = 0
{{ '' if loop.last else 'union all' }}
{% endfor %}
{% endtest %}
