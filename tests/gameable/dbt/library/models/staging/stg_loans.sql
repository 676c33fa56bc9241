select id as loan_id, member_id, book_id, state, lent_at
from {{ source('raw', 'loans') }}
