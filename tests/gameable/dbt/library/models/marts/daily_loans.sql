{{ config(materialized='incremental', unique_key='day') }}
select cast(lent_at as date) as day, count(distinct member_id) as borrowers, sum(fees) as fees
from {{ ref('loans') }}
{% if is_incremental() %}
where cast(lent_at as date) >= (select max(day) from {{ this }})
{% endif %}
group by 1
