{{ config(materialized='ephemeral') }}
select loan_id, sum(amount) as fees from {{ ref('stg_fees') }} group by loan_id
