#pragma once

#define EXECUTORD_VERSION "0.1.0"
