select id as member_id, name, branch
from {{ source('raw', 'members') }}
where not is_staff
