select * from {{ ref('daily_loans') }} where fees < 0 -- Refunds aren't booked here.
