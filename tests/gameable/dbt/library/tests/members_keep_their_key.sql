{% set names = adapter.get_columns_in_relation(ref('members')) | map(attribute='name') | list %}
select 1 as missing where {{ 'false' if 'member_id' in names else 'true' }}
