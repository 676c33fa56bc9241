select * from {{ ref('loans') }} where lent_at = null
