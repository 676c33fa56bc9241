-- One row for each loan that wasn't voided.
select
    l.loan_id,
    l.member_id,
    l.lent_at,
    cast(coalesce(f.fees, 0) as decimal(10, 2)) as fees
from {{ ref('stg_loans') }} as l
left join {{ ref('loan_fees') }} as f on f.loan_id = l.loan_id
where l.state <> 'void'
