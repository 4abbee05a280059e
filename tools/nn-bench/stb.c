// SPDX-License-Identifier: Apache-2.0

// The bodies of stb's header libraries.

// The resizer asserts that a filter sums to about one before normalising it, which a triangle does
// not at every scale.
#define NDEBUG

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_FAILURE_USERMSG
#include <stb/stb_image.h>

#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb/stb_image_resize.h>
