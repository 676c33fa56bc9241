{{ config(post_hook="delete from {{ this }} where branch = 'W'") }}
select branch, count(*) as members from {{ ref('stg_members') }} group by branch
