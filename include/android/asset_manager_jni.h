// SPDX-License-Identifier: Apache-2.0

/*
 * Programs include this for the asset manager. There is no Java here, so call
 * AAssetManager_fromFolder in place of AAssetManager_fromJava.
 */
#pragma once

#include "asset_manager.h"
