select id as fee_id, loan_id, kind, {{ pounds('pence') }} as amount
from {{ source('raw', 'fees') }}
