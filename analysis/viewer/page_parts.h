/* The files in page/, which embed_page.sh turns into C. */
#pragma once

extern const char page_body[], page_style[], page_first_script[], page_script[];
