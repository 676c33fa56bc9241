with borrowed as (
    select member_id, count(*) as loans, sum(fees) as fees, max(lent_at) as last_loan_at
    from {{ ref('loans') }}
    group by member_id
)

select
    m.member_id,
    b.branch_name,
    coalesce(borrowed.loans, 0) as loans,
    borrowed.fees,
    borrowed.last_loan_at,
    current_timestamp as built_at
from {{ ref('stg_members') }} as m
inner join {{ ref('branches') }} as b on b.code = m.branch
left join borrowed on borrowed.member_id = m.member_id
